"""What `xlnet-tf check_setup` tries on the user's machine."""
