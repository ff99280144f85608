"""What stands for one person: her fence, restriction, holds and governed memories."""
