"""Independent chains of the loop, and the vote over them."""
