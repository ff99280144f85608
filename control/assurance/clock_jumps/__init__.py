"""What is done when the system's clock jumps ahead."""
