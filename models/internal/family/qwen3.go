package family

var qwen3 = Family{
	Name: "qwen3", Architectures: []string{"Qwen3ForCausalLM"}, GGUF: "qwen3",
	Defaults: `{"vocab_size": 151936, "hidden_size": 4096, "intermediate_size": 22016, "num_hidden_layers": 32,
		"num_attention_heads": 32, "num_key_value_heads": 32, "head_dim": 128, "max_position_embeddings": 32768, "sliding_window": 4096}`,
	QKNorm: true,
}

var qwen3MoE = Family{
	Name: "qwen3_moe", Architectures: []string{"Qwen3MoeForCausalLM"}, GGUF: "qwen3moe",
	Defaults: `{"vocab_size": 151936, "hidden_size": 2048, "moe_intermediate_size": 768, "num_hidden_layers": 24,
		"num_attention_heads": 32, "num_key_value_heads": 4, "max_position_embeddings": 32768, "sliding_window": 4096,
		"num_experts": 128, "num_experts_per_tok": 8}`,
	QKNorm: true, Mixture: true,
}
