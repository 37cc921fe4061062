"""Format 1 compared no classes in an `alt_test`, and no simpler labellers in a `distributional` test."""

from potato_engine.contracts.panel.alt_test.judge import AltPlan
from potato_engine.contracts.panel.alt_test.planner import AltTestContract
from potato_engine.contracts.panel.distributional.judge import DistributionPlan
from potato_engine.contracts.panel.distributional.planner import DistributionalContract


class AltPlan1(AltPlan):
    thorough = False


class AltTestContract1(AltTestContract):
    plan_type = AltPlan1


class DistributionPlan1(DistributionPlan):
    thorough = False


class DistributionalContract1(DistributionalContract):
    plan_type = DistributionPlan1
