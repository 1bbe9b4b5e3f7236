package family

var llama = Family{
	Name: "llama", Architectures: []string{"LlamaForCausalLM"}, GGUF: "llama",
	Defaults: `{"vocab_size": 32000, "hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32,
		"num_attention_heads": 32, "max_position_embeddings": 2048}`,
	PairsInGGUF: true,
}
