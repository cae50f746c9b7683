"""Say what each line of the user's code became. None of it imports a framework.

the call ─► observer ─► Observation ─┬─► judging ─► Explanation
the Module ─► placing ─► Placement ──┘
"""
