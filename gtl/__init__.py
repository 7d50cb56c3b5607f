"""Guided transfer learning for discrete diffusion: steer a frozen masked diffusion model with a small density ratio."""

from gtl.adaptation import adapt
from gtl.corpora import load_corpus
from gtl.documents import read_documents
from gtl.model import Model, load, wrap
from gtl.naive import NaiveGuidance
from gtl.onepass import OnePassGuidance
from gtl.pretraining import pretrain
from gtl.sampling import sample
from gtl.scheduled import ScheduledGuidance
from gtl.taylor import TaylorGuidance

__all__ = [
    "Model",
    "NaiveGuidance",
    "OnePassGuidance",
    "ScheduledGuidance",
    "TaylorGuidance",
    "adapt",
    "load",
    "load_corpus",
    "pretrain",
    "read_documents",
    "sample",
    "wrap",
]
