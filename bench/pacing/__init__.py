"""How near the learnt pace comes to what an engine allows."""
