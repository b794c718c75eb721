"""One forward pass over a batch, and the tokens that come of it."""

from itertools import accumulate

from torch import Tensor

from trtllm_gate.simulator.network.attention import StepTokens, ints
from trtllm_gate.simulator.network.engine import Engine
from trtllm_gate.simulator.network.llama import LlamaNetwork
from trtllm_gate.simulator.network.whisper import WhisperDecoder, WhisperEncoder
from trtllm_gate.simulator.runtime.beams import BeamSearch, running
from trtllm_gate.simulator.runtime.cache import Cache
from trtllm_gate.simulator.runtime.job import Beam, Sequence
from trtllm_gate.simulator.runtime.medusa import Medusa
from trtllm_gate.simulator.runtime.memory import Memory
from trtllm_gate.simulator.runtime.ngram import NGram
from trtllm_gate.simulator.runtime.sampling import Sampler
from trtllm_gate.simulator.runtime.settings import Settings
from trtllm_gate.standins.errors import check
from trtllm_gate.standins.kv.cache import CacheSettings
from trtllm_gate.standins.sampler import Logits


class Model:
    def __init__(self, settings: Settings, decoder: Engine, encoder: Engine | None) -> None:
        cache = Cache(decoder, settings.cache)
        cross = Cache(decoder, CacheSettings(settings.cache.max_tokens)) if encoder else None
        self.memory = Memory(cache, cross, pytorch=settings.pytorch)
        self.encoder = WhisperEncoder(encoder) if encoder else None
        self.network = (
            WhisperDecoder(decoder, cache.pool, cross.pool)
            if cross
            else LlamaNetwork(decoder, cache.pool)
        )
        self.sampler = Sampler(settings)
        self.beam_search = BeamSearch(self.sampler, cache.pool)
        self.drafter: Medusa | NGram | None = None
        self.joins_clips = not settings.pytorch
        if settings.ngram:
            self.drafter = NGram(*settings.ngram, self.sampler)
        if decoder.limits["max_draft_len"] and isinstance(self.network, LlamaNetwork):
            check(settings.medusa_choices, "A Medusa engine needs medusa_choices")
            self.drafter = Medusa(settings.medusa_choices or [], self.network, self.sampler)

    def step(self, shares: dict[Sequence, int]) -> None:
        starting = [sequence for sequence in shares if not sequence.started]
        for sequence in shares:
            self.memory.reserve(sequence)
        if self.encoder and starting:
            for batch in [starting] if self.joins_clips else [[each] for each in starting]:
                self.listen(self.encoder, batch)
        spans = {
            s: [self.span(s, beam, share) for beam in running(s)] for s, share in shares.items()
        }
        outputs = self.forward(list(spans.values()))
        for (sequence, own), (logits, hidden) in zip(spans.items(), outputs, strict=True):
            was_context = not sequence.generating
            sequence.cached += len(own[0].tokens) - len(sequence.drafts)
            if sequence.cached == sequence.length:
                self.extend(sequence, logits, hidden)
            self.memory.after_step(sequence, was_context)

    def listen(self, encoder: WhisperEncoder, sequences: list[Sequence]) -> None:
        assert isinstance(self.network, WhisperDecoder)
        self.check_cross_blocks(encoder.engine, self.network.engine)
        clips = [s.job.features for s in sequences if s.job.features is not None]
        outputs = encoder.encode(clips, [s.job.encoder_length or 0 for s in sequences])
        for sequence, audio in zip(sequences, outputs, strict=True):
            self.network.cache_audio(audio, [block.slot for block in sequence.cross_blocks])

    def check_cross_blocks(self, encoder: Engine, decoder: Engine) -> None:
        """The decoder's table of blocks is as wide as the encoder's limit, whatever the clip."""
        width = self.memory.cache.blocks_for(encoder.limits["max_input_len"])
        most = self.memory.cache.blocks_for(decoder.limits["max_encoder_input_len"])
        problem = f"has invalid shape (1, 1, 2, {width}), expected at most (1, 1, 2, {most})"
        check(width <= most, f"Tensor 'cross_kv_cache_block_offsets' {problem}")

    def span(self, sequence: Sequence, beam: Beam, share: int) -> StepTokens:
        start = sequence.cached
        tokens = beam.tokens[start : start + share]
        span = StepTokens(tokens, start, beam.slots, list(range(start, start + len(tokens))))
        span.table = sequence.job.table
        span.cross_slots = tuple(block.slot for block in sequence.cross_blocks)
        span.cross_length = sequence.job.encoder_length or 0
        if self.drafter and sequence.drafts:
            self.drafter.add_drafts(span, sequence.drafts)
        return span

    def forward(self, groups: list[list[StepTokens]]) -> list[tuple[list[Logits], Tensor]]:
        """For each group: the logits and states of its spans' last tokens, or of their trees."""
        spans = [span for group in groups for span in group]
        ends = accumulate(len(span.tokens) for span in spans)
        rows = [r for s, end in zip(spans, ends, strict=True) for r in range(end - _wanted(s), end)]
        hidden = self.network.hidden_states(spans)[ints(rows)]
        logits = self.network.engine.linear("lm_head", hidden).float().cpu()
        sizes = [sum(map(_wanted, group)) for group in groups]
        parts = zip(logits.split_with_sizes(sizes), hidden.split_with_sizes(sizes), strict=True)
        return [(list(scores.numpy()), states) for scores, states in parts]

    def extend(self, sequence: Sequence, logits: list[Logits], hidden: Tensor) -> None:
        if self.drafter:
            self.drafter.extend(sequence, logits, hidden)
        elif len(sequence.beams) > 1:
            self.beam_search.extend(sequence, logits)
        else:
            self.sampler.extend(sequence, logits[0])
        sequence.steps += 1


def _wanted(span: StepTokens) -> int:
    return 1 if span.tree is None else len(span.tokens)
