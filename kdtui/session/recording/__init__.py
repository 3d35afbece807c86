"""Records a session, and plays a recording to one."""
