"""What runs inside an Execution Engine: the kinds of engine, the runtime of Python stages, staging and delivery."""
