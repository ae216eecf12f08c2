package builtin

// named holds well-known architectures at their published sizes.
var named = map[string]func(*net) signal{
	"lenet":              leNet,
	"resnet18":           resNet18,
	"resnet50":           resNet50,
	"mobilenet_v2":       mobileNetV2,
	"mobilenet_v3_small": mobileNetV3Small,
	"efficientnet_b0":    efficientNetB0,
	"squeezenet1_1":      squeezeNet,
	"shufflenet_v2":      shuffleNetV2,
	"convnext_tiny":      func(n *net) signal { return n.convNeXt(n.imageNet(), 96, 7, 1000, 3, 3, 9, 3) },
	"vit_tiny":           func(n *net) signal { return n.visionTransformer(n.imageNet(), 16, 192, 12, 3, 1000) },
	"minilm":             func(n *net) signal { return n.textEncoder(n.embed(128, 30522, 384), 6, 12, 4, gelu, false) },
}

func (n *net) imageNet() signal { return n.input("input", 1, 3, 224, 224) }

func (n *net) stem(x signal, out int, act activation) signal {
	return n.conv(x, conv{out: out, size: 3, stride: 2, act: act})
}

func leNet(n *net) signal {
	x := n.maxPool(n.conv(n.input("input", 1, 1, 28, 28), conv{out: 6, size: 5, act: relu}), 2, 2)
	x = n.maxPool(n.conv(x, conv{out: 16, size: 5, valid: true, act: relu}), 2, 2)
	return n.linear(n.linear(n.linear(n.flatten(x), 120, relu), 84, relu), 10, identity)
}

func resNet(n *net, depths []int, block func(x signal, width, stride int) signal) signal {
	x := n.maxPool(n.conv(n.imageNet(), conv{out: 64, size: 7, stride: 2, act: relu}), 3, 2)
	for stage, depth := range depths {
		for i := range depth {
			x = block(x, 64<<stage, strideOf(stage, i))
		}
	}
	return n.classify(x, 1000)
}

func resNet18(n *net) signal {
	return resNet(n, []int{2, 2, 2, 2}, func(x signal, width, stride int) signal {
		return n.basicBlock(x, width, stride, relu)
	})
}

func resNet50(n *net) signal {
	return resNet(n, []int{3, 4, 6, 3}, func(x signal, width, stride int) signal {
		return n.bottleneck(x, width, 4*width, stride, 1)
	})
}

// A mobileStage is a run of inverted blocks, of which the first has the stride.
type mobileStage struct{ ratio, out, size, stride, blocks int }

func (n *net) mobileStages(x signal, act activation, excite bool, stages []mobileStage) signal {
	for _, stage := range stages {
		for range stage.blocks {
			block := inverted{stage.ratio * x.channels(), stage.out, stage.size, stage.stride, 0, act}
			if excite {
				block.squeezed = x.channels() / 4
			}
			x, stage.stride = n.invertedBlock(x, block), 1
		}
	}
	return x
}

func mobileNetV2(n *net) signal {
	x := n.mobileStages(n.stem(n.imageNet(), 32, relu6), relu6, false, []mobileStage{
		{1, 16, 3, 1, 1}, {6, 24, 3, 2, 2}, {6, 32, 3, 2, 3}, {6, 64, 3, 2, 4},
		{6, 96, 3, 1, 3}, {6, 160, 3, 2, 3}, {6, 320, 3, 1, 1},
	})
	return n.classify(n.pointwise(x, 1280, relu6), 1000)
}

func efficientNetB0(n *net) signal {
	x := n.mobileStages(n.stem(n.imageNet(), 32, silu), silu, true, []mobileStage{
		{1, 16, 3, 1, 1}, {6, 24, 3, 2, 2}, {6, 40, 5, 2, 2}, {6, 80, 3, 2, 3},
		{6, 112, 5, 1, 3}, {6, 192, 5, 2, 4}, {6, 320, 3, 1, 1},
	})
	return n.classify(n.pointwise(x, 1280, silu), 1000)
}

func mobileNetV3Small(n *net) signal {
	x := n.stem(n.imageNet(), 16, hardSwish)
	for _, block := range []inverted{
		{16, 16, 3, 2, 8, relu}, {72, 24, 3, 2, 0, relu}, {88, 24, 3, 1, 0, relu},
		{96, 40, 5, 2, 24, hardSwish}, {240, 40, 5, 1, 64, hardSwish}, {240, 40, 5, 1, 64, hardSwish},
		{120, 48, 5, 1, 32, hardSwish}, {144, 48, 5, 1, 40, hardSwish},
		{288, 96, 5, 2, 72, hardSwish}, {576, 96, 5, 1, 144, hardSwish}, {576, 96, 5, 1, 144, hardSwish},
	} {
		x = n.invertedBlock(x, block)
	}
	x = n.flatten(n.globalPool(n.pointwise(x, 576, hardSwish)))
	return n.linear(n.linear(x, 1024, hardSwish), 1000, identity)
}

func squeezeNet(n *net) signal {
	x := n.stem(n.imageNet(), 64, relu)
	for _, stage := range [][]int{{16, 16}, {32, 32}, {48, 48, 64, 64}} {
		x = n.maxPool(x, 3, 2)
		for _, squeezed := range stage {
			x = n.fire(x, squeezed, 4*squeezed)
		}
	}
	return n.flatten(n.globalPool(n.pointwise(x, 1000, relu)))
}

func shuffleNetV2(n *net) signal {
	x := n.maxPool(n.stem(n.imageNet(), 24, relu), 3, 2)
	for stage, blocks := range []int{4, 8, 4} {
		x = n.shuffleStage(x, 116<<stage, blocks)
	}
	return n.classify(n.pointwise(x, 1024, relu), 1000)
}
