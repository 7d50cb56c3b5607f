import pytest
import torch

import gtl
from gtl.oracles import paper_pair

torch.set_num_threads(1)


@pytest.fixture(scope="session")
def chain_data():
    source, target = paper_pair()
    return source.sample(3000, 12, seed=0), target.sample(200, 12, seed=1)


@pytest.fixture(scope="session")
def base(chain_data):
    return gtl.pretrain(chain_data[0], steps=300, device="cpu")


@pytest.fixture(scope="session")
def documents():
    """A toy source and target with no nouns in common."""

    def write(nouns):
        return [f"The {a} sees the {b}. Then the {c} leaves." for a in nouns for b in nouns for c in nouns]

    return write(["cat", "dog", "hen", "cow", "pig"]), write(["star", "moon", "comet", "atom"])


@pytest.fixture(scope="session")
def text_base(documents):
    return gtl.pretrain(documents[0], length=12, steps=150, width=32, depth=1, device="cpu")


@pytest.fixture(scope="session")
def masked_lm_folder(documents, tmp_path_factory):
    """A tiny RoBERTa with random weights, saved as `transformers` does."""
    from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers
    from transformers import PreTrainedTokenizerFast, RobertaConfig, RobertaForMaskedLM

    special = dict(bos_token="<s>", pad_token="<pad>", eos_token="</s>", unk_token="<unk>", mask_token="<mask>")
    words = Tokenizer(models.WordLevel(unk_token="<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.train_from_iterator(
        documents[0] + documents[1], trainers.WordLevelTrainer(special_tokens=[*special.values()])
    )
    words.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)])
    folder = tmp_path_factory.mktemp("roberta")
    PreTrainedTokenizerFast(tokenizer_object=words, **special).save_pretrained(folder)
    sizes = dict(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=32)
    torch.manual_seed(0)
    RobertaForMaskedLM(RobertaConfig(vocab_size=words.get_vocab_size(), **sizes)).save_pretrained(folder)
    return folder
