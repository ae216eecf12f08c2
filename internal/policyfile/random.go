package policyfile

import (
	"math"

	"github.com/nnc/nnc/features"
	"github.com/nnc/nnc/internal/savedmodel"
	"github.com/nnc/nnc/modelrunner"
)

// WriteRandom makes dir a policy that draws each legal option equally often.
func WriteRandom(dir string, schemas []*features.Schema) error {
	builder := &savedmodel.Builder{}
	for _, schema := range schemas {
		g, shape := &graph{Builder: builder, schema: schema}, []int{1, max(len(schema.Choices), schema.Width)}
		logits := g.constant(f32, shape, make([]float64, shape[1])...)
		if schema.Width > 0 {
			mask, _ := g.input(features.MaskName)
			legal := g.op("Greater", i64, mask, g.constant(i64, nil, 0))
			logits = g.op("SelectV2", f32, legal, logits, g.constant(f32, nil, -math.MaxFloat32))
		}
		drawn := g.op("Multinomial", f32, logits, g.constant(i32, nil, 1))
		decision := g.op("Reshape", i64, drawn, g.constant(i32, []int{1}, 1))
		signature := schema.SignatureName()
		g.Output(signature, decision, features.Spec{Name: schema.DecisionName(), Type: i64, Shape: []int{1}})
		g.Output(signature, logits, features.Spec{Name: schema.Kind + "_logits", Type: f32, Shape: shape})
	}
	info := modelrunner.Info{Schemas: schemas, Training: map[string]string{"algorithm": "none"}}
	return builder.Write(dir, metadata{Info: info})
}
