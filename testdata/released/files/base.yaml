max_tokens: 16
