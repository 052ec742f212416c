"""The 3D models: drones, people, the things round them, and the user's own meshes."""
