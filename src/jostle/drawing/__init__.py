"""What the viewer and the recordings share: how bodies look, and where a camera should stand."""
