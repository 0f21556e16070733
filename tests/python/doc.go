// Package python tests sharing memory with PyTorch and CuPy. It needs CUDAGEN_GPU=1, a GPU, and a python3 that has both.
package python
