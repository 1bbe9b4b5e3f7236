package family

const qwen35Defaults = `"vocab_size": 248320, "num_attention_heads": 16, "head_dim": 256, "max_position_embeddings": 32768,
	"partial_rotary_factor": 0.25, "full_attention_interval": 4, "linear_conv_kernel_dim": 4,
	"linear_num_key_heads": 16, "linear_key_head_dim": 128, "linear_num_value_heads": 32, "linear_value_head_dim": 128`

var qwen35 = Family{
	Name: "qwen3_5", Architectures: []string{"Qwen3_5ForCausalLM", "Qwen3_5ForConditionalGeneration"}, GGUF: "qwen35",
	Defaults: `{"hidden_size": 4096, "intermediate_size": 12288, "num_hidden_layers": 32, "num_key_value_heads": 4, ` + qwen35Defaults + `}`,

	QKNorm: true, GatedAttention: true, PartialRotary: true, DeltaNet: true,
	NormsAddOne: true, Multimodal: true,
}

var qwen35MoE = Family{
	Name: "qwen3_5_moe", Architectures: []string{"Qwen3_5MoeForCausalLM", "Qwen3_5MoeForConditionalGeneration"}, GGUF: "qwen35moe",
	Defaults: `{"hidden_size": 2048, "moe_intermediate_size": 512, "num_hidden_layers": 40, "num_key_value_heads": 2,
		"num_experts": 256, "num_experts_per_tok": 8, "shared_expert_intermediate_size": 512, ` + qwen35Defaults + `}`,

	QKNorm: true, GatedAttention: true, PartialRotary: true, DeltaNet: true, Mixture: true, SharedExpert: true,
	NormsAddOne: true, Multimodal: true,
}
