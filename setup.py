"""Fill pyproject.toml's dynamic fields from settings.ini."""

from configparser import ConfigParser
from pathlib import Path

from setuptools import setup

parser = ConfigParser()
parser.read(Path(__file__).with_name("settings.ini"), encoding="utf-8")
settings = parser["DEFAULT"]
studies = settings["study_requirements"].split()

setup(
    version=settings["version"],
    install_requires=settings["requirements"].split(),
    extras_require={"studies": studies, "dev": studies + settings["dev_requirements"].split()},
    entry_points={"console_scripts": settings["console_scripts"].split()},
)
