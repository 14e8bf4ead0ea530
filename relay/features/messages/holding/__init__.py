"""What keeps an order from beginning: the brake, the owner's confirmation, and a restore."""
