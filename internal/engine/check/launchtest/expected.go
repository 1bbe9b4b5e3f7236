package launchtest

// These steps are worked out from the configs of testdata/checkpoints. Both models are 48 wide, which is 6 chunks,
// and have 131 tokens and 4 query heads for 2 of keys. A product's block takes 32 rows, or 16 of a gate.

const (
	embed       = "embed 1x1x1 256 table=@embed_tokens tokens=$token out=$residual chunks=6"
	normed      = " in.x=$residual in.eps=1e-06 in.chunks=6 in.team_shift=5 in.norm="
	toAttention = normed + "@#.input_layernorm first=@#.self_attn.q_proj second=@#.self_attn.k_proj third=@#.self_attn.v_proj out=$qkv"
	toMLP       = normed + "@#.post_attention_layernorm"
	// 300 positions make two spans.
	attend = "attend 4x2x1 256 qkv=$qkv query_norm=@#.self_attn.q_norm key_norm=@#.self_attn.k_norm rotary=$rotary keys=$keys# values=$values#" +
		" position=$position spans=$spans arrived=$arrived out=$attended eps=1e-06 heads=4 kv_heads=2 positions=300 rows=1"
	toResidual = "project_residual 2x1x1 256 in.team_shift=5 in.rows=48 second_start=48 third_start=48 out=$residual"
	head       = "head 5x1x1 256" + normed + "@model.norm in.rows=131 logits=$logits candidates=$candidates"
	pick       = "pick 1x1x1 1024 candidates=$candidates state=$state history=$history count=5 history_size=300"
)

// denseStep has heads of 32 and an MLP of 72, and its head is its embedding.
var denseStep = step{
	before: []string{embed},
	layer: []string{
		"project_normed 8x1x1 256" + toAttention + " in.rows=256 second_start=128 third_start=192",
		attend + " head_size=32 rotated=32 query_stride=32 lane_shift=2",
		toResidual + " in.x=$attended in.chunks=16 first=@#.self_attn.o_proj",
		"gate 5x1x1 256" + toMLP + " in.rows=72 gates=@#.mlp.gate_proj ups=@#.mlp.up_proj out=$gated",
		toResidual + " in.x=$gated in.chunks=9 first=@#.mlp.down_proj",
	},
	after: []string{head + " weights=@embed_tokens", pick},
}

// mixtureStep has heads of 16, and 3 of 6 experts of 24. An expert's three matrices take 432 chunks.
var mixtureStep = step{
	before: []string{embed},
	layer: []string{
		"project_normed 4x1x1 256" + toAttention + " in.rows=128 second_start=64 third_start=96",
		attend + " head_size=16 rotated=16 query_stride=16 lane_shift=1",
		toResidual + " in.x=$attended in.chunks=8 first=@#.self_attn.o_proj",
		"project_normed 1x1x1 256" + toMLP + " in.rows=6 second_start=6 third_start=6 first=@#.mlp.gate out=$routing",
		"route 1x1x1 32 logits=$routing choices=$choices experts=6 active=3 normalize=1 stride=6",
		"gate 2x3x1 256" + toMLP + " in.rows=24 gates=@#.mlp.experts.0.gate_proj ups=@#.mlp.experts.0.up_proj choices=$choices out=$gated expert_stride=432",
		"mix 2x1x1 256 in.x=$gated in.chunks=9 in.team_shift=5 in.rows=48 downs=@#.mlp.experts.0.down_proj choices=$choices out=$residual" +
			" expert_stride=432 expert_chunks=3",
	},
	after: []string{head + " weights=@lm_head", pick},
}

// firstsOfTheHead is the first launch of each kernel of Clef's head, for a whole piece and up to 64 options. The head is
// 40 wide, with 4 heads. It pools two ranges for each of 1,024 options and 64 questions.
var firstsOfTheHead = []string{
	"layer_norm 1024x1x1 256 x=$residual norm=$final gain=$gain bias=$bias out=$hidden norm_eps=1e-06 eps=1e-05 width=48 float_norm=1",
	"pool 2176x1x1 256 x=$hidden position=$position ranges=$ranges out=$means width=48 rows=1024",
	"place 1024x1x1 256 out=$memory width=40",
	"consult 64x4x1 256 queries=$queries keys=$keys values=$values ranges=$everything out=$attended head_size=10 stride=80",
	"pair_up 64x1x1 256 fields=$normed options=$queries owners=$owners out=$wide width=40",
	"score 64x1x1 256 lexical=$lexical question=$questions global=$last pairs=$wide activations=$attended weight=$weight bias=$offset" +
		" prior_scale=$prior joint_scale=$joint gate=$gate logits=$logits hidden=48 width=40",
}
