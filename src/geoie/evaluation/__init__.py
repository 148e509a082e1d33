"""Offline evaluation: data splits, ranking metrics and significance tests."""

from geoie.evaluation.comparing import evaluate, repeat
from geoie.evaluation.next_poi.results import NextEvaluation
from geoie.evaluation.results import Evaluation
from geoie.evaluation.runs import JobMap
from geoie.evaluation.splits import Protocol
from geoie.evaluation.task import Task

__all__ = ["Evaluation", "JobMap", "NextEvaluation", "Protocol", "Task", "evaluate", "repeat"]
