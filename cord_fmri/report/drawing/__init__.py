"""Pictures of brains, matrices and series, as lists of marks.

The pages write them straight as SVG, and `plotting` draws them on Matplotlib's axes.
"""
