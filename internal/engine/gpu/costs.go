package gpu

// Kernels tells the forward how many launches the program makes, since an operation may take several.
func (p *program) Kernels() int { return len(p.launches) }
