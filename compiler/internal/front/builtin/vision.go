package builtin

// The families in this file take pictures. Each draws sizes and details from
// the range that published networks use, at a depth that keeps compiling quick.

// picture returns an input whose sides are among those given, and not always equal.
func (n *net) picture(sides ...int) signal {
	height := pick(n, sides...)
	width := height
	if n.oneIn(4) {
		width = pick(n, sides...)
	}
	return n.input("input", pick(n, 1, 1, 1, 1, 1, 1, 1, 2), pick(n, 3, 3, 3, 1), height, width)
}

func (n *net) classes() int { return pick(n, 2, 10, 43, 100, 365, 1000) }

// featureMap is a backbone's output. Starting there gives the wide, small layers of
// large networks without the cost of all that comes before them.
func (n *net) featureMap(channels ...int) signal {
	side := pick(n, 7, 10, 14, 14, 19, 20)
	return n.input("features", 1, pick(n, channels...), side, side)
}

func plainNetwork(n *net) []signal {
	x, width, act := n.picture(28, 32, 48, 64, 96), pick(n, 8, 16, 20, 32, 48), pick(n, relu, relu, leakyRelu, tanh)
	pool, size := pick(n, n.maxPool, n.maxPool, n.averagePool), pick(n, 3, 3, 5)
	for stage := range n.between(2, 4) {
		for range n.between(1, 2) {
			x, size = n.conv(x, conv{out: width << stage, size: size, act: act}), 3
		}
		x = pool(x, 2, 2)
	}
	x = n.linear(n.flatten(x), pick(n, 64, 120, 256), act)
	return []signal{n.softmax(n.linear(x, n.classes(), identity))}
}

func residualNetwork(n *net) []signal {
	act := pick(n, relu, relu, leakyRelu, silu)
	if n.oneIn(4) {
		x := n.featureMap(128, 192, 256)
		x = n.basicBlock(x, x.channels(), 1, act)
		return []signal{n.classify(n.basicBlock(x, 2*x.channels(), 2, act), n.classes())}
	}
	width := pick(n, 16, 24, 32, 48, 64)
	x := n.conv(n.picture(64, 96, 112, 128, 160), conv{out: width, size: pick(n, 3, 5, 7), stride: 2, act: act})
	x = n.maxPool(x, 3, 2)
	for stage := range n.between(2, 3) {
		for block := range n.between(1, 2) {
			x = n.basicBlock(x, width<<stage, strideOf(stage, block), act)
		}
	}
	return []signal{n.classify(x, n.classes())}
}

func bottleneckNetwork(n *net) []signal {
	groups := pick(n, 1, 1, 1, 2, 4, 8)
	if n.oneIn(4) {
		x := n.featureMap(384, 512, 1024)
		x = n.bottleneck(x, x.channels()/4, x.channels(), 1, groups)
		return []signal{n.classify(n.bottleneck(x, x.channels()/2, 2*x.channels(), 2, groups), n.classes())}
	}
	width, ratio := pick(n, 16, 32, 48, 64), pick(n, 1, 2, 4, 4)
	image := n.picture(64, 96, 128, 160)
	x := n.maxPool(n.conv(image, conv{out: width, size: pick(n, 3, 7), stride: 2, act: relu}), 3, 2)
	for stage := range n.between(2, 3) {
		for block := range n.between(1, 2) {
			x = n.bottleneck(x, width<<stage, ratio*width<<stage, strideOf(stage, block), groups)
		}
	}
	return []signal{n.classify(x, n.classes())}
}

func invertedNetwork(n *net) []signal {
	act, width := pick(n, relu6, relu, hardSwish, silu), pick(n, 8, 16, 16, 24)
	x := n.stem(n.picture(96, 128, 160, 192, 224, 256), pick(n, 16, 24, 32), act)
	stages := []mobileStage{{1, width, 3, 1, 1}}
	for range n.between(3, 4) {
		width = (width*n.between(14, 22)/10 + 7) / 8 * 8
		stages = append(stages, mobileStage{pick(n, 2, 3, 4, 6, 6), width, pick(n, 3, 3, 5), 2, n.between(1, 2)})
	}
	x = n.mobileStages(x, act, n.oneIn(2), stages)
	return []signal{n.classify(n.pointwise(x, 4*width, act), n.classes())}
}

// highResolutionNetwork is the first stage of a large backbone. Its tensors outgrow the caches,
// and a few layers take most of the time.
func highResolutionNetwork(n *net) []signal {
	act, width := pick(n, relu, relu, leakyRelu, silu), pick(n, 16, 24, 32)
	x := n.picture(224, 256, 320, 384)
	switch n.between(1, 4) {
	case 1:
		x = n.conv(x, conv{out: 16, size: pick(n, 3, 5), act: act})
		x = n.maxPool(n.conv(x, conv{out: width, size: 3, act: act}), 2, 2)
	case 2:
		x = n.basicBlock(n.stem(x, width, act), width, 1, act)
	case 3:
		x = n.bottleneck(n.stem(x, 2*width, relu), width, 4*width, 1, 1)
	default:
		stem := n.stem(x, width, act)
		x = n.mobileStages(stem, act, false, []mobileStage{{pick(n, 4, 6), width + 8, 3, n.between(1, 2), 2}})
	}
	return []signal{n.classify(x, n.classes())}
}

func separableNetwork(n *net) []signal {
	act, width := pick(n, relu, relu6, hardSwish), pick(n, 8, 12, 16, 24, 32)
	x := n.stem(n.picture(96, 128, 160, 224), width, act)
	for stage := range n.between(4, 5) {
		for block := range n.between(1, 2) {
			x = n.pointwise(n.depthwise(x, pick(n, 3, 3, 3, 5), strideOf(stage, block), act), width<<stage, act)
		}
	}
	return []signal{n.classify(x, n.classes())}
}

func denseNetwork(n *net) []signal {
	growth := pick(n, 12, 16, 24, 32)
	activated := func(x signal) signal { return n.activate(n.batchNorm(x), relu) }
	x := n.maxPool(n.stem(n.picture(64, 96, 128, 160), 2*growth, relu), 3, 2)
	for stage := range n.between(2, 3) {
		if stage > 0 {
			x = n.averagePool(n.pointwise(activated(x), x.channels()/2, identity), 2, 2)
		}
		for range n.between(2, 3) {
			x = n.concat(1, x, n.conv(n.pointwise(activated(x), 4*growth, relu), conv{out: growth, size: 3}))
		}
	}
	return []signal{n.classify(activated(x), n.classes())}
}

func inceptionNetwork(n *net) []signal {
	x := n.maxPool(n.stem(n.picture(75, 96, 128, 149), pick(n, 32, 64), relu), 3, 2)
	for stage := range n.between(2, 3) {
		width := func() int { return pick(n, 16, 24, 32, 48) * (stage + 1) }
		branch := func(size int) signal {
			return n.conv(n.pointwise(x, width()/2, relu), conv{out: width(), size: size, act: relu})
		}
		pooled := n.pointwise(pick(n, n.maxPool, n.averagePool)(x, 3, 1), width(), relu)
		x = n.maxPool(n.concat(1, n.pointwise(x, width(), relu), branch(3), branch(5), pooled), 3, 2)
	}
	return []signal{n.classify(x, n.classes())}
}

func fireNetwork(n *net) []signal {
	x, squeezed := n.stem(n.picture(96, 127, 160, 227), pick(n, 32, 48, 64), relu), pick(n, 8, 12, 16)
	for stage := range n.between(2, 3) {
		x = n.maxPool(x, 3, 2)
		for range n.between(1, 2) {
			x = n.fire(x, squeezed*(stage+1), 4*squeezed*(stage+1))
		}
	}
	return []signal{n.flatten(n.globalPool(n.pointwise(x, n.classes(), relu)))}
}

func shuffleNetwork(n *net) []signal {
	x, width := n.maxPool(n.stem(n.picture(128, 160, 192, 224), 24, relu), 3, 2), pick(n, 48, 64, 88, 116)
	for stage := range n.between(2, 3) {
		x = n.shuffleStage(x, width<<stage, n.between(2, 3))
	}
	return []signal{n.classify(n.pointwise(x, 512, relu), n.classes())}
}

func convNeXtNetwork(n *net) []signal {
	depths := []int{1, n.between(1, 2), n.between(1, 2)}
	image := n.picture(64, 96, 128)
	return []signal{n.convNeXt(image, pick(n, 32, 40, 48, 64, 80), pick(n, 5, 7, 7), n.classes(), depths...)}
}

func visionTransformerNetwork(n *net) []signal {
	heads := n.between(2, 4)
	width := heads * pick(n, 32, 48, 64)
	return []signal{n.visionTransformer(n.picture(96, 128, 160), 16, width, n.between(1, 3), heads, n.classes())}
}

func mixerNetwork(n *net) []signal {
	patch := pick(n, 8, 16)
	x := n.conv(n.picture(64, 96, 112), conv{out: pick(n, 64, 96, 128, 192), size: patch, stride: patch, valid: true})
	if n.oneIn(2) { // positions are mixed by a large depthwise window, not by a matrix
		size := pick(n, 5, 7, 9)
		for range n.between(2, 3) {
			x = n.add(x, n.depthwise(x, size, 1, gelu))
			x = n.add(x, n.pointwise(n.pointwise(x, 2*x.channels(), gelu), x.channels(), identity))
		}
		return []signal{n.classify(x, n.classes())}
	}
	x = n.tokens(x)
	for range n.between(1, 3) {
		x = n.add(x, n.transpose(n.feedForward(n.transpose(n.layerNorm(x), 0, 2, 1), 2, gelu), 0, 2, 1))
		x = n.add(x, n.feedForward(n.layerNorm(x), 4, gelu))
	}
	return []signal{n.linear(n.flatten(n.average(n.layerNorm(x), 1)), n.classes(), identity)}
}

func uNetwork(n *net) []signal {
	x := n.uNet(n.picture(32, 48, 64, 96), pick(n, 8, 12, 16, 24), n.between(2, 3), n.oneIn(3), n.oneIn(2))
	return []signal{n.pointwise(x, pick(n, 1, 2, 3, 21), pick(n, identity, sigmoid))}
}

// atrousNetwork segments a picture with dilated convolutions side by side.
func atrousNetwork(n *net) []signal {
	width := pick(n, 24, 32, 48, 64)
	x := n.stem(n.stem(n.picture(65, 96, 129, 160), width/2, relu), width, relu)
	x = n.basicBlock(x, 2*width, 2, relu)
	branches := []signal{n.pointwise(x, width, relu)}
	for _, dilation := range []int{2, 4, 6}[:n.between(2, 3)] {
		branches = append(branches, n.conv(x, conv{out: width, size: 3, dilation: dilation, act: relu}))
	}
	x = n.pointwise(n.concat(1, branches...), width, relu)
	return []signal{n.upsample(n.pointwise(x, pick(n, 2, 19, 21), identity))}
}

func upscalerNetwork(n *net) []signal {
	in, width, factor := n.picture(32, 48, 64, 90), pick(n, 16, 24, 32, 56), n.between(2, 4)
	act := pick(n, relu, leakyRelu, tanh)
	x := n.conv(in, conv{out: width, size: pick(n, 3, 5), act: act})
	for range n.between(1, 2) {
		x = n.add(x, n.conv(n.conv(x, conv{out: width, size: 3, act: act}), conv{out: width, size: 3}))
	}
	return []signal{n.depthToSpace(n.conv(x, conv{out: in.channels() * factor * factor, size: 3}), factor)}
}

// pyramidDetector predicts boxes and scores at three scales of a feature pyramid.
func pyramidDetector(n *net) (outputs []signal) {
	width, neck, separable := pick(n, 8, 16, 24), pick(n, 24, 32, 48, 64), n.oneIn(2)
	layer := func(x signal, out, stride int) signal {
		if separable {
			return n.pointwise(n.depthwise(x, 3, stride, relu), out, relu)
		}
		return n.conv(x, conv{out: out, size: 3, stride: stride, act: relu})
	}
	x := layer(n.stem(n.picture(128, 160, 192, 256, 320), width, relu), 2*width, 2)
	var levels []signal
	for level := range 3 {
		x = layer(x, 2*width*(level+2), 2)
		levels = append(levels, n.pointwise(x, neck, identity))
	}
	anchors, classes := n.between(1, 3), pick(n, 1, 2, 20)
	for level := 2; level >= 0; level-- {
		if level < 2 {
			levels[level] = n.add(levels[level], n.upsample(levels[level+1]))
		}
		y := layer(levels[level], neck, 1)
		boxes := n.tokens(n.pointwise(y, 4*anchors, identity))
		outputs = append(outputs, boxes, n.tokens(n.pointwise(y, classes*anchors, sigmoid)))
	}
	return outputs
}

// crossStageDetector has split-and-join stages, a pooling pyramid and one output.
func crossStageDetector(n *net) []signal {
	act, width, fields := pick(n, silu, silu, leakyRelu), pick(n, 8, 12, 16), pick(n, 6, 25, 85)
	x := n.stem(n.picture(128, 160, 192, 256), width, act)
	var levels []signal
	for stage := 1; stage <= 3; stage++ {
		out := width << stage
		parts := n.split(n.pointwise(n.stem(x, out, act), out, act), 1, 2)
		inner := conv{out: out / 2, size: 3, act: act}
		parts = append(parts, n.add(parts[1], n.conv(n.conv(parts[1], inner), inner)))
		x = n.pointwise(n.concat(1, parts...), out, act)
		levels = append(levels, x)
	}
	pools := []signal{n.pointwise(x, x.channels()/2, act)}
	for i := range 2 {
		pools = append(pools, n.maxPool(pools[i], 5, 1))
	}
	coarse := n.pointwise(n.concat(1, pools...), x.channels(), act)
	fine := n.conv(n.concat(1, n.upsample(coarse), levels[1]), conv{out: 4 * width, size: 3, act: act})
	predict := func(x signal) signal { return n.tokens(n.pointwise(x, fields, identity)) }
	return []signal{n.activate(n.concat(1, predict(fine), predict(coarse)), sigmoid)}
}
