"""The program that `confinement` runs."""

from skerry_model.confinement import serve
from skerry_model.expression import compile_expression

serve(lambda source, variables: compile_expression(source).evaluate_here(variables))
