"""Models with a second input, a narrow input or an open size, and onnxruntime's scores for them."""

import numpy as np
import onnxruntime

from tests.support.graphs import graph


def masked(x="float[N,4]", mask="float[N,4]"):
    body = "m = Cast<to=1>(mask); k = Mul(x, m); a = MatMul(k, u); b = Relu(a); y = MatMul(b, v)"
    return graph(f"({x} x, {mask} mask) => (float[] y)", body, u=(4, 8), v=(8, 3))


def above(limit, kind="uint8"):
    """It gives class 1 if its first feature is above the limit."""
    body = "f = Cast<to=1>(x); y = Gemm(f, w, b)"
    return graph(f"({kind}[N,2] x) => (float[N,2] y)", body, w=[[0.0, 1.0], [0.0, 0.0]], b=[float(limit), 0.0])


def of_any_size(channels_last=False, kind="float"):
    shape, order = ("N,H,W,3", "0,3,1,2") if channels_last else ("N,3,H,W", "0,1,2,3")
    body = f"c = Cast<to=1>(x); t = Transpose<perm=[{order}]>(c); a = Conv(t, k); r = Relu(a); "
    body += "p = GlobalAveragePool(r); f = Flatten(p); y = MatMul(f, w)"
    return graph(f"({kind}[{shape}] x) => (float[N,3] y)", body, k=(4, 3, 2, 2), w=(4, 3))


def images(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def run(content, **feed):
    return onnxruntime.InferenceSession(content).run(None, feed)[0]
