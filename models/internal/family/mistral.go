package family

var mistral = Family{
	Name: "mistral", Architectures: []string{"MistralForCausalLM"},
	Context: 131072, Window: 4096,
	AlwaysSlides: true,
}
