package capture

import (
	"context"
	"errors"
	"time"

	"github.com/capbench/capbench/arms/protocol"
	"github.com/capbench/capbench/devices"
	"github.com/capbench/capbench/internal/problem"
	"github.com/capbench/capbench/internal/tracing"
	"github.com/capbench/capbench/models"
)

// An Engine answers requests of the engine protocol with one of the built-in loops.
type Engine struct {
	Device    devices.Device
	Model     *models.Model
	Loop      Loop
	RoundHead bool // see [devices.Options]

	// Started, if set, is when the process began: the time that loading is counted from.
	Started time.Time
	// Wrap, if set, stands between the loop and its session. The controls plant their faults there.
	Wrap func(devices.Session) (devices.Session, error)
	// WrapBatch is the same for a request with concurrency.
	WrapBatch func(devices.Batch) (devices.Batch, error)
}

// Check reports, without opening the device, whether Serve would refuse the request.
func (e Engine) Check(request protocol.Request) error {
	if request.MaxTokens < 1 || request.Repeat < 1 || len(request.Prompts) == 0 {
		return problem.BadInput("a request needs a prompt, and max_tokens and repeat of at least 1")
	}
	for i, prompt := range request.Prompts {
		if err := checkOwnKeys(i, prompt); err != nil {
			return err
		}
		if err := e.Model.Config.CheckRequest(prompt.IDs, request.TokensFor(i)); err != nil {
			return err
		}
	}
	if request.Concurrency > 1 {
		return e.checkBatch(request)
	}
	return e.Device.Check(e.Model, e.options(request))
}

func checkOwnKeys(number int, prompt protocol.Prompt) error {
	switch {
	case prompt.MaxTokens < 0:
		return problem.BadInput("prompt %d has max_tokens %d: give at least 1", number, prompt.MaxTokens)
	case prompt.Temperature > 0:
		return problem.Refused("prompt %d has a temperature, but the built-in arms are greedy: remove it, or use your own engine", number)
	case prompt.Model != "":
		return problem.Refused("prompt %d names the model %q, but the built-in arms load only one: remove that key", number, prompt.Model)
	}
	return nil
}

func (e Engine) options(request protocol.Request) devices.Options {
	options := devices.Options{RoundHead: e.RoundHead, Taps: request.Dump != nil && request.Concurrency <= 1}
	for i, prompt := range request.Prompts {
		options.Positions = max(options.Positions, len(prompt.IDs)+request.TokensFor(i))
	}
	return options
}

// Serve runs every generation of the request in one session, and reports each as it ends. Prompts must have ids.
func (e Engine) Serve(ctx context.Context, request protocol.Request, report func(protocol.Result) error) (err error) {
	if err := e.Check(request); err != nil {
		return err
	}
	if e.Started.IsZero() {
		e.Started = time.Now()
	}
	if request.Concurrency > 1 {
		return e.serveBatch(ctx, request, report)
	}
	session, err := e.Device.Open(e.Model, e.options(request))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, session.Close()) }()
	loading, log := e.loaded(ctx), tracing.LogFrom(ctx)

	driven := session
	if e.Wrap != nil {
		if driven, err = e.Wrap(session); err != nil {
			return err
		}
	}
	decoder := NewDecoder(driven, e.Loop, e.Model.Config.Vocabulary)
	decoder.steps, decoder.captures = newMeter(session), newMeter(session)
	defer func() { err = errors.Join(err, decoder.Close()) }()
	inspector, err := newInspector(session, request, e.RoundHead)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, inspector.close()) }()

	for i := range request.Repeat * len(request.Prompts) {
		if err := ctx.Err(); err != nil {
			return err
		}
		result, err := generate(decoder, inspector, log, i/len(request.Prompts), i%len(request.Prompts))
		if err != nil {
			return err
		}
		if i == 0 {
			result.LoadSeconds = loading.Seconds()
		}
		if err := report(result); err != nil {
			return err
		}
	}
	if log != nil && log.Steps {
		return decoder.traceSteps(request, log)
	}
	return nil
}

// loaded returns how long the engine took to become ready.
func (e Engine) loaded(ctx context.Context) time.Duration {
	loading := time.Since(e.Started)
	if log := tracing.LogFrom(ctx); log != nil {
		log.Add(tracing.NewSpan("load", e.Started, e.Started.Add(loading), nil))
	}
	return loading
}

func generate(decoder *Decoder, inspector *inspector, log *tracing.Log, repeat, prompt int) (protocol.Result, error) {
	request, result := inspector.request, protocol.Result{Repeat: repeat, Prompt: prompt}
	decoder.captures.start()
	g, err := decoder.Generate(request.Prompts[prompt].IDs, request.TokensFor(prompt), inspector.observer(&result))
	if err != nil {
		return result, err
	}
	if log != nil {
		log.Add(g.spans(repeat, prompt, len(request.Prompts[prompt].IDs))...)
	}
	result.Tokens, result.NonFinite, result.Replays = g.Tokens, !g.Finite, &g.Replays
	result.PrefillSeconds, result.DecodeSeconds = g.Prefill.Seconds(), g.Decode.Seconds()
	result.DecodeCounts = decoder.steps.takeSteps()
	decoder.captures.takeCaptures(&result)
	request.Echo(&result)
	return result, inspector.finish(&result)
}
