"""The commands and jobs that operators and headless commands run on a scene."""
