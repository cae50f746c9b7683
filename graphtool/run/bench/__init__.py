"""Time Python targets on several engines. The engines themselves run in workers."""
