"""Where tensor work runs: the device, the memory allocator, and torchrun's processes."""
