"""The limits on a block. A block that exceeds one is refused with a message that names it."""

MANIFEST_BYTES = 1024 * 1024
EXPANDED_CHARACTERS = 4 * 1024 * 1024  # of a file, once aliases are expanded
MANIFEST_VALUES = 100_000  # once aliases are expanded
MANIFEST_DEPTH = 64
STAGES = 2_000  # once templates are expanded
GROUP_DEPTH = 10
TEMPLATE_DEPTH = 10
EXPRESSIONS = 100_000  # once templates are expanded
BLOCK_VALUES = 250_000  # once templates are expanded
BLOCK_CHARACTERS = 32 * 1024 * 1024  # likewise, with what its expressions give before the run
ITEMS = 100_000  # of one forEach, or one range()
INSTANCES = 500_000  # held at once by one block
ENGINE_PODS = 2_000
EXPRESSION_CHARACTERS = 4_096
EXPRESSION_SECONDS = 2
EXPRESSION_MEMORY = 512 * 1024 * 1024
VALUE_CHARACTERS = 16 * 1024 * 1024  # of what an expression gives, as JSON
MAPPED_ITEMS = 2_000  # CEL's map and filter take memory by the square of the list's length
COUNTERS = 100  # names that one stage counts under
FOLDER_DEPTH = 200  # of an output or an input
