"""Objects as the API has them, and what kubectl and kstatus make of them."""
