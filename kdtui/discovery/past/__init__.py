"""What a cluster still keeps of the time before kdtui looked."""
