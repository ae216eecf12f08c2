package builtin

// shortcut adds x to y, through a projection if their shapes differ.
func (n *net) shortcut(x, y signal, stride int) signal {
	if stride != 1 || x.channels() != y.channels() {
		x = n.conv(x, conv{out: y.channels(), stride: stride})
	}
	return n.add(y, x)
}

// strideOf gives the first block of each stage but the first a stride of 2.
func strideOf(stage, block int) int {
	if stage > 0 && block == 0 {
		return 2
	}
	return 1
}

func (n *net) basicBlock(x signal, out, stride int, act activation) signal {
	y := n.conv(x, conv{out: out, size: 3, stride: stride, act: act})
	return n.activate(n.shortcut(x, n.conv(y, conv{out: out, size: 3}), stride), act)
}

func (n *net) bottleneck(x signal, inner, out, stride, groups int) signal {
	y := n.conv(n.pointwise(x, inner, relu), conv{out: inner, size: 3, stride: stride, groups: groups, act: relu})
	return n.activate(n.shortcut(x, n.pointwise(y, out, identity), stride), relu)
}

// inverted describes the block of MobileNetV2 and its successors.
type inverted struct {
	expanded, out, size, stride int
	squeezed                    int // the width of squeeze-and-excite, or 0
	act                         activation
}

func (n *net) invertedBlock(x signal, block inverted) signal {
	y := x
	if block.expanded != x.channels() {
		y = n.pointwise(y, block.expanded, block.act)
	}
	y = n.depthwise(y, block.size, block.stride, block.act)
	if block.squeezed > 0 {
		inner, gate := relu, hardSigmoid
		if block.act.name == silu.name {
			inner, gate = silu, sigmoid
		}
		y = n.mul(y, n.pointwise(n.pointwise(n.globalPool(y), block.squeezed, inner), block.expanded, gate))
	}
	y = n.pointwise(y, block.out, identity)
	if y.Shape.Equal(x.Shape) {
		return n.add(y, x)
	}
	return y
}

func (n *net) fire(x signal, squeezed, expanded int) signal {
	x = n.pointwise(x, squeezed, relu)
	return n.concat(1, n.pointwise(x, expanded, relu), n.conv(x, conv{out: expanded, size: 3, act: relu}))
}

func (n *net) shuffleStage(x signal, out, blocks int) signal {
	branch := func(x signal, stride int) signal {
		return n.pointwise(n.depthwise(n.pointwise(x, out/2, relu), 3, stride, identity), out/2, relu)
	}
	x = n.shuffleChannels(n.concat(1, n.pointwise(n.depthwise(x, 3, 2, identity), out/2, relu), branch(x, 2)), 2)
	for range blocks - 1 {
		halves := n.split(x, 1, 2)
		x = n.shuffleChannels(n.concat(1, halves[0], branch(halves[1], 1)), 2)
	}
	return x
}

func (n *net) channelsLast(x signal, body func(signal) signal) signal {
	return n.transpose(body(n.transpose(x, 0, 2, 3, 1)), 0, 3, 1, 2)
}

func (n *net) convNeXt(x signal, width, size, classes int, depths ...int) signal {
	x = n.channelsLast(n.conv(x, conv{out: width, size: 4, stride: 4, valid: true}), n.layerNorm)
	for stage, depth := range depths {
		if stage > 0 {
			x = n.conv(n.channelsLast(x, n.layerNorm), conv{out: width << stage, size: 2, stride: 2, valid: true})
		}
		for range depth {
			x = n.add(x, n.channelsLast(n.depthwise(x, size, 1, identity), func(y signal) signal {
				y = n.feedForward(n.layerNorm(y), 4, gelu)
				return n.mul(y, signal{n.parameter(0.4, 0.1, y.width()), 0.4, 0.01})
			}))
		}
	}
	return n.linear(n.layerNorm(n.flatten(n.globalPool(x))), classes, identity)
}

// uNet halves the picture depth times, and joins each level to its mirror image.
func (n *net) uNet(x signal, width, depth int, normalized, learnedUpsampling bool) signal {
	twice := func(x signal) signal {
		for range 2 {
			if normalized {
				x = n.activate(n.instanceNorm(n.conv(x, conv{out: width, size: 3})), leakyRelu)
			} else {
				x = n.conv(x, conv{out: width, size: 3, act: relu})
			}
		}
		return x
	}
	x = twice(x)
	if depth == 0 {
		return x
	}
	below := n.uNet(n.maxPool(x, 2, 2), 2*width, depth-1, normalized, learnedUpsampling)
	if learnedUpsampling {
		below = n.depthToSpace(n.pointwise(below, 4*width, identity), 2)
	} else {
		below = n.upsample(below)
	}
	return twice(n.concat(1, x, below))
}
