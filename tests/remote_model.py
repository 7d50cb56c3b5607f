"""A checkpoint's own code: tiny models called as MDLM, LLaDA and Dream are. They predict token 5 + i at position i."""

import os
from pathlib import Path

import torch
from transformers import PretrainedConfig, PreTrainedModel
from transformers.modeling_outputs import MaskedLMOutput

Path(os.environ["GTL_TEST_WITNESS"]).touch()


class Config(PretrainedConfig):
    model_type = "KIND"


class Network(PreTrainedModel):
    config_class = Config

    def __init__(self, config):
        super().__init__(config)
        self.embedding = torch.nn.Embedding(config.vocab_size, config.vocab_size)
        self.post_init()

    def logits(self, input_ids, shift):
        guesses = torch.eye(self.config.vocab_size)[5 + shift : 5 + shift + input_ids.shape[1]]
        return 30 * guesses + 0.01 * self.embedding(input_ids)


class MDLM(Network):
    def forward(self, input_ids, timesteps):
        assert timesteps.shape == input_ids.shape[:1]
        return self.logits(input_ids, 0)


class LLaDA(Network):
    def forward(self, input_ids):
        return MaskedLMOutput(logits=self.logits(input_ids, 0))


class Dream(Network):
    def forward(self, input_ids):
        return MaskedLMOutput(logits=self.logits(input_ids, 1))
