package builtin

// The families in this file take text, sound or tables.

func perceptronNetwork(n *net) []signal {
	x := n.input("input", pick(n, 1, 1, 1, 4, 16, 64), pick(n, 13, 54, 128, 300, 784))
	act, normalized := pick(n, relu, gelu, tanh, silu), n.oneIn(3)
	for range n.between(2, 5) {
		x = n.linear(x, pick(n, 64, 100, 256, 400, 512, 1024), act)
		if normalized {
			x = n.layerNorm(x)
		}
	}
	return []signal{n.linear(x, n.classes(), identity)}
}

func encoderNetwork(n *net) []signal {
	heads := pick(n, 2, 4, 4, 6, 8)
	x := n.embed(pick(n, 8, 16, 32, 50, 64, 128), 1000, heads*pick(n, 16, 32, 32, 64))
	return []signal{n.textEncoder(x, n.between(1, 2), heads, pick(n, 2, 4, 4), pick(n, gelu, gelu, relu), n.oneIn(3))}
}

// wideEncoderNetwork is one layer of a full-sized text model, whose weights outgrow the caches.
func wideEncoderNetwork(n *net) []signal {
	heads := pick(n, 6, 8, 10, 12)
	x := n.embed(pick(n, 4, 12, 20, 32, 48, 64, 77, 96), 200, heads*64)
	return []signal{n.textEncoder(x, 1, heads, pick(n, 2, 3, 4), pick(n, gelu, relu), n.oneIn(2))}
}

// decoderNetwork takes a few new tokens and a cache of earlier keys and values.
func decoderNetwork(n *net) []signal {
	heads, depth, past := pick(n, 4, 6, 8), pick(n, 32, 64), pick(n, 15, 64, 127, 256)
	width := heads * depth
	x := n.input("embeddings", 1, pick(n, 1, 1, 1, 4, 16), width)
	var cache []signal
	for layer := range n.between(1, 3) {
		y := n.rmsNorm(x)
		project := func() signal { return n.heads(n.linear(y, width, identity), heads) }
		k := n.concat(2, n.input(numbered("keys", layer), 1, heads, past, depth), project())
		v := n.concat(2, n.input(numbered("values", layer), 1, heads, past, depth), project())
		cache = append(cache, k, v)
		x = n.add(x, n.linear(n.attend(project(), k, v, nil), width, identity))
		y = n.rmsNorm(x)
		x = n.add(x, n.linear(n.mul(n.linear(y, 3*width, silu), n.linear(y, 3*width, identity)), width, identity))
	}
	return append([]signal{n.linear(n.rmsNorm(x), pick(n, 256, 2000), identity)}, cache...)
}

// temporalNetwork is a stack of dilated one-dimensional convolutions.
func temporalNetwork(n *net) []signal {
	width, size, causal, gated := pick(n, 24, 32, 64, 96, 128), pick(n, 3, 3, 5), n.oneIn(2), n.oneIn(2)
	x := n.pointwise(n.input("frames", 1, pick(n, 1, 40, 80), pick(n, 100, 128, 256, 500)), width, identity)
	for layer := range n.between(3, 5) {
		dilated := conv{out: width, size: size, dilation: 1 << layer, causal: causal, act: relu}
		if gated {
			dilated.out, dilated.act = 2*width, identity
		}
		y := n.conv(x, dilated)
		if gated {
			halves := n.split(y, 1, 2)
			y = n.mul(n.activate(halves[0], tanh), n.activate(halves[1], sigmoid))
		}
		x = n.add(x, n.pointwise(y, width, identity))
	}
	return []signal{n.pointwise(x, pick(n, 1, 29, 256), identity)}
}

// waveformNetwork learns its filter bank from raw samples.
func waveformNetwork(n *net) []signal {
	width, act, hop := pick(n, 32, 64, 96, 128), pick(n, relu, gelu), pick(n, 16, 40, 64, 128)
	samples := n.input("samples", 1, 1, pick(n, 1024, 4000, 8000, 16000))
	x := n.conv(samples, conv{out: width, size: 2 * hop, stride: hop, valid: true, act: act})
	for range n.between(2, 4) {
		if n.oneIn(2) {
			x = n.pointwise(n.depthwise(x, pick(n, 5, 11, 33), 1, identity), width, act)
		} else {
			x = n.conv(x, conv{out: width, size: 3, stride: 2, act: act})
		}
	}
	return []signal{n.classify(x, pick(n, 2, 12, 35))}
}

func conformerNetwork(n *net) []signal {
	width := pick(n, 64, 96, 144, 176)
	x := n.stem(n.stem(n.input("spectrogram", 1, 1, pick(n, 64, 100, 200), pick(n, 40, 80)), 32, relu), 32, relu)
	x = n.linear(n.reshape(n.transpose(x, 0, 2, 1, 3), 1, x.shape()[2], 32*x.width()), width, identity)
	for range n.between(1, 2) {
		x = n.add(x, n.feedForward(n.layerNorm(x), 4, silu))
		x = n.add(x, n.attention(n.layerNorm(x), attention{heads: 4}))
		halves := n.split(n.pointwise(n.transpose(n.layerNorm(x), 0, 2, 1), 2*width, identity), 1, 2)
		y := n.depthwise(n.mul(halves[0], n.activate(halves[1], sigmoid)), pick(n, 9, 15, 31), 1, silu)
		x = n.layerNorm(n.add(x, n.transpose(n.pointwise(y, width, identity), 0, 2, 1)))
	}
	return []signal{n.linear(x, pick(n, 29, 128), identity)}
}
