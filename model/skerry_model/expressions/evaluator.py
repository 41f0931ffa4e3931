"""The program that `subprocess_evaluator` runs."""

from skerry_model.expressions.expression import compile_expression
from skerry_model.expressions.subprocess_evaluator import serve

serve(lambda source, variables: compile_expression(source).evaluate_here(variables))
