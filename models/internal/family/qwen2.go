package family

var qwen2 = Family{
	Name: "qwen2", Architectures: []string{"Qwen2ForCausalLM"}, GGUF: "qwen2",
	Defaults: `{"vocab_size": 151936, "hidden_size": 4096, "intermediate_size": 22016, "num_hidden_layers": 32,
		"num_attention_heads": 32, "num_key_value_heads": 32, "max_position_embeddings": 32768, "sliding_window": 4096}`,
	Biases: true,
}
