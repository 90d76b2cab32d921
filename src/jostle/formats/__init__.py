"""Reads glTF scenes and URDF robots into plain descriptions, and reads and writes `.npz` files."""
