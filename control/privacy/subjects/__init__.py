"""What stands for one person: the fence, restriction, holds and governed memories."""
