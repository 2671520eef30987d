"""Files as people have them: labels, tensors, images and sounds in, results out."""
