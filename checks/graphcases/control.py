"""Control flow, functions and sequences, with shapes that are static and shapes that depend on the data."""

import numpy as np

from .case import GraphCase, normal, parsed

f32 = np.float32


def branches() -> dict[str, GraphCase]:
    x = normal(2, 3)
    return {
        "if_with_different_captures": parsed(
            """g (bool c, float[2,3] x, float[3] b) => (float[2,3] y, float[2,3] z) {
                r = Relu(x)
                y, z = If(c) <
                    then_branch = t () => (float[2,3] p, float[2,3] q) { p = Add(r, b)  q = Identity(x) },
                    else_branch = e () => (float[2,3] p, float[2,3] q) {
                        p = Constant<value = float[2,3] {1,2,3,4,5,6}>()
                        q = Identity(p)
                    }>
            }""",
            [True, x, normal(3)],
            [False, x, normal(3)],
        ),
        "if_of_two_shapes_on_a_computed_condition": parsed(
            """g (float[2,3] x) => (float[N,3] y, float[2,3] t) {
                t = Tanh(x)
                s = ReduceSum<keepdims=0>(t)
                zero = Constant<value_float = 0.0>()
                c = Greater(s, zero)
                u = If(c) <
                    then_branch = a () => (float[4,3] p) { p = Concat<axis=0>(t, x) },
                    else_branch = b () => (float[2,3] p) { p = Neg(t) }>
                y = Mul(u, s)
            }""",
            [abs(x)],
            [-abs(x)],
            [2 * abs(x)],
        ),
        "if_with_a_branch_that_does_not_fit": parsed(
            """g (bool[1] c, float[N] x) => (float[A,B] y) {
                y = If(c) <
                    then_branch = a () => (float[A,B] p) { s = Constant<value_ints=[2,3]>()  p = Reshape(x, s) },
                    else_branch = b () => (float[A,B] p) { s = Constant<value_ints=[5,1]>()  p = Reshape(x, s) }>
            }""",
            [[True], normal(6)],
            [[False], normal(5)],
        ),
    }


def loops() -> dict[str, GraphCase]:
    x = normal(4, 3)
    doubling = """g (%s float[3] x, float most) => (float[3] y, float[N,3] all) {
        go = Constant<value = bool {1}>()
        %s
        y, all = Loop(%s, go, x) <body = b (int64 i, bool c, float[3] v) => (bool d, float[3] w, float[3] row) {
            w = Add(v, v)
            row = Neg(v)
            top = ReduceMax<keepdims=0>(w)
            d = Less(top, most)
        }>
    }"""
    ones, stops = np.ones(3, f32), [f32(1), f32(100), f32(1e6)]
    return {
        "loop_that_stops_early": parsed(
            doubling % ("", "m = Constant<value_int = 9>()", "m"), *([ones, most] for most in stops)
        ),
        "loop_without_a_limit": parsed(doubling % ("", "", '""'), *([ones, most] for most in stops)),
        "loop_with_a_limit_as_input": parsed(
            doubling % ("int64 m,", "", "m"), *([m, ones, f32(100)] for m in (0, 3, 50))
        ),
        "loop_whose_value_grows": parsed(
            """g (int64 m, float[1,3] x) => (float[N,3] y, float[M] sums) {
                y, sums = Loop(m, "", x) <body = b (int64 i, bool c, float[N,3] v) => (bool d, float[K,3] w, float s) {
                    t = Tanh(v)
                    w = Concat<axis=0>(t, x)
                    s = ReduceSum<keepdims=0>(w)
                    most = Constant<value_float = 6.0>()
                    d = Less(s, most)
                }>
            }""",
            *([m, abs(normal(1, 3))] for m in (0, 2, 9)),
        ),
        "loop_that_slices_by_its_counter": parsed(
            """g (float[4,3] x) => (float[4,1,3] y) {
                m = Constant<value_int = 4>()
                y = Loop(m, "") <body = b (int64[1] i, bool c) => (bool d, float[1,3] row) {
                    one = Constant<value_int = 1>()
                    end = Add(i, one)
                    row = Slice(x, i, end)
                    d = Identity(c)
                }>
            }""",
            [x],
        ),
        "loops_nested_that_swap_their_values": parsed(
            """g (int64 m, float[4,3] x, float[3] z) => (float[3] p, float[3] q) {
                nz = Neg(z)
                p, q = Loop(m, "", z, nz) <body = o (int64 i, bool c, float[3] a, float[3] b)
                                                => (bool d, float[3] b2, float[3] a2) {
                    a2 = Loop(i, c, a) <body = n (int64 j, bool e, float[3] v) => (bool f, float[3] w) {
                        row = Gather(x, j)
                        w = Add(v, row)
                        f = Identity(e)
                    }>
                    b2 = Identity(b)
                    d = Identity(c)
                }>
            }""",
            *([m, x, normal(3)] for m in (0, 1, 5)),
        ),
        "scan_along_other_axes": parsed(
            """g (float[3] s, float[3,N] x, float[N,3] z) => (float[3] last, float[3,N] y) {
                last, y = Scan(s, x, z) <num_scan_inputs=2, scan_input_axes=[-1,0], scan_input_directions=[1,0],
                    scan_output_axes=[1], scan_output_directions=[1],
                    body = b (float[3] v, float[3] p, float[3] q) => (float[3] w, float[3] row) {
                        t = Mul(v, p)
                        w = Add(t, q)
                        row = Sub(w, s)
                    }>
            }""",
            *([normal(3), normal(3, n), normal(n, 3)] for n in (1, 2, 7)),
        ),
        "scan_of_opset_8_with_lengths": parsed(
            """g (int64[2] n, float[2,3] s, float[2,5,3] x) => (float[2,3] last, float[2,5,3] y) {
                last, y = Scan(n, s, x) <num_scan_inputs=1,
                    body = b (float[3] v, float[3] p) => (float[3] w, float[3] row) { w = Add(v, p)  row = Neg(w) }>
            }""",
            [[5, 3], normal(2, 3), normal(2, 5, 3)],
            opset=8,
        ),
    }


def functions() -> dict[str, GraphCase]:
    x = normal(2, 6)
    return {
        "function_attributes_and_omitted_inputs": parsed(
            """g (float[2,6] x, float top) => (float[2,6] y) {
                a = local.Outer<slope = 0.5>(x, top)
                y = local.Outer(a)
            }
            FUNCTION Outer <slope> (x, top) => (y) { t = local.Inner<alpha: float = @slope>(x)  y = Clip(t, "", top) }
            FUNCTION Inner <alpha> (x) => (y) { y = LeakyRelu<alpha: float = @alpha>(x) }""",
            [x, f32(0.3)],
        ),
        "function_that_gives_a_shape": parsed(
            """g (float[A,B] x) => (float[B,A] y) { s, t = local.Both(x)  y = Reshape(t, s) }
            FUNCTION Both (x) => (s, t) {
                t = Exp(x)
                dims = Shape(x)
                order = Constant<value_ints=[1,0]>()
                s = Gather(dims, order)
            }""",
            [x],
            [normal(3, 1)],
        ),
        "function_in_which_a_stage_ends": parsed(
            """g (float[2,6] x, int64[2] s) => (float[A,B] y, float[2,6] e) { e = Exp(x)  y = local.Outer(e, s) }
            FUNCTION Outer (x, s) => (y) { t = Sqrt(x)  u = local.Inner(t, s)  y = Neg(u) }
            FUNCTION Inner (x, s) => (y) { a = Abs(s)  y = Reshape(x, a) }""",
            [x, [-3, 4]],
            [x, [12, 1]],
        ),
    }


def sizes() -> dict[str, GraphCase]:
    return {
        "range_from_a_position": parsed(
            """g (int64 start, float[N] x) => (float[N] y) {
                n = Size(x)
                end = Add(start, n)
                one = Constant<value_int = 1>()
                r = Range(start, end, one)
                f = Cast<to=1>(r)
                y = Mul(x, f)
            }""",
            *([start, normal(n)] for start, n in ((0, 3), (7, 3), (-2, 0))),
        ),
        "slice_by_inputs_and_by_data": parsed(
            """g (float[9] x, int64[1] start) => (float[N] y, int64[1] peak) {
                e = Exp(x)
                peak = ArgMax(e)
                y = Slice(e, start, peak)
            }""",
            *([np.roll(np.arange(9, dtype=f32), shift), [start]] for shift, start in ((0, 2), (4, 1), (4, 7))),
        ),
        "sequence_built_in_a_loop": parsed(
            """g (float[N,3] x) => (float[3,N] y, float[3] first, int64 n) {
                rows = SplitToSequence<keepdims=0>(x)
                n = SequenceLength(rows)
                none = SequenceEmpty()
                all = Loop(n, "", none) <body = b (int64 i, bool c, seq(float[3]) s) => (bool d, seq(float[3]) t) {
                    row = SequenceAt(rows, i)
                    e = Exp(row)
                    front = Constant<value_int = 0>()
                    t = SequenceInsert(s, e, front)
                    d = Identity(c)
                }>
                y = ConcatFromSequence<axis=1, new_axis=1>(all)
                fewer = SequenceErase(all)
                back = Constant<value_int = -1>()
                first = SequenceAt(fewer, back)
            }""",
            [normal(2, 3)],
            [normal(5, 3)],
        ),
        "halves_round_at_casts": parsed(
            """g (float[8] x, float16[8] h) => (float[8] y, float16[8] z) {
                r = Cast<to=10>(x)
                back = Cast<to=1>(r)
                lost = Sub(x, back)
                big = Constant<value_float = 4096.0>()
                y = Mul(lost, big)
                t = Max(h, r)
                z = CastLike(y, t)
            }""",
            [normal(8), normal(8).astype(np.float16)],
        ),
    }


def cases() -> dict[str, GraphCase]:
    return branches() | loops() | functions() | sizes()
