import scipy.linalg


def matrix_root(matrix):
    root, _error = scipy.linalg.sqrtm(matrix, disp=False)
    return root
