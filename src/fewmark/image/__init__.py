"""Pictures, volumes, masks and meshes: their files, pyramids and sampling."""
