package family

var llama = Family{Name: "llama", Architectures: []string{"LlamaForCausalLM"}, Context: 2048}
