"""From sound to Whisper's features."""

from trtllm_gate.testkit.models.weights import Array

SAMPLE_RATE = 16000
SAMPLES_PER_FRAME = 160


def log_mel(samples: Array, n_mels: int) -> Array:
    """[3000, n_mels]: the samples are padded or cut to 30 seconds."""
    from whisper.audio import log_mel_spectrogram, pad_or_trim

    features: Array = log_mel_spectrogram(pad_or_trim(samples), n_mels).numpy().T
    return features
