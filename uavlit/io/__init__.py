"""Text, images, video, and the guard on what is written."""
