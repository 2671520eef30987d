"""What is particular to each instruction set. `base` has the interface, and the other modules one architecture each."""
