package family

var qwen3 = Family{
	Name: "qwen3", Architectures: []string{"Qwen3ForCausalLM"},
	Context: 32768, HeadSize: 128, Window: 4096,
	QKNorm: true,
}

var qwen3MoE = Family{
	Name: "qwen3_moe", Architectures: []string{"Qwen3MoeForCausalLM"},
	Context: 32768, Window: 4096,
	QKNorm: true, Mixture: true,
}
