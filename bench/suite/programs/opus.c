/* Encodes and decodes synthetic stereo sound with Opus in floating point, as speech, as music and as both. */
#include "common.h"
#include <math.h>
#include <opus.h>

enum { RATE = 48000, FRAME = 960, CHANNELS = 2 };

/* Notes with overtones and vibrato that die away, each after a burst of noise. */
static float *synthesize(int samples, double lowest_pitch) {
    float *sound = malloc(samples * CHANNELS * sizeof *sound);
    uint32_t state = 1;
    double phase = 0;
    for (int at = 0; at < samples; at++) {
        const int note = at / (RATE / 3), age = at % (RATE / 3);
        phase += lowest_pitch * (1 + note * note % 7 / 4.0) * (1 + abs(age % 8000 - 4000) / 2e5) / RATE;
        phase -= floor(phase);
        state = state * 1664525 + 1013904223;
        const double tone = (phase * phase - 1 / 3.0) * 4000 / (age + 5000);
        const double noise = (int32_t)state / 2147483648.0 * (age < 1500 ? 0.2 : 0.004);
        sound[at * CHANNELS] = tone + noise;
        sound[at * CHANNELS + 1] = tone * (note % 3) / 2 - noise;
    }
    return sound;
}

static void round_trip(const float *sound, int samples, int application, int bit_rate) {
    OpusEncoder *encoder = opus_encoder_create(RATE, CHANNELS, application, NULL);
    OpusDecoder *decoder = opus_decoder_create(RATE, CHANNELS, NULL);
    require(encoder && decoder, "create");
    opus_encoder_ctl(encoder, OPUS_SET_BITRATE(bit_rate));
    opus_encoder_ctl(encoder, OPUS_SET_SIGNAL(application == OPUS_APPLICATION_VOIP ? OPUS_SIGNAL_VOICE : OPUS_AUTO));
    unsigned long long sum = 0;
    size_t bytes = 0;
    for (int at = 0; at + FRAME <= samples; at += FRAME) {
        unsigned char packet[1500];
        opus_int16 back[FRAME * CHANNELS];
        const int length = opus_encode_float(encoder, sound + at * CHANNELS, FRAME, packet, sizeof packet);
        require(length > 0, "encode");
        require(opus_decode(decoder, packet, length, back, FRAME, 0) == FRAME, "decode");
        bytes += length;
        sum = sum * 31 + digest(packet, length) + digest(back, 64);
    }
    printf("%d bit/s: %zu bytes, %016llx\n", bit_rate, bytes, sum);
    opus_encoder_destroy(encoder);
    opus_decoder_destroy(decoder);
}

/* The arguments are the length in seconds and the lowest pitch. */
int main(int argc, char **argv) {
    const int samples = RATE * (argc == 3 ? atoi(argv[1]) : 30);
    const float *sound = synthesize(samples, argc == 3 ? atoi(argv[2]) : 110);
    round_trip(sound, samples, OPUS_APPLICATION_VOIP, 12000);
    round_trip(sound, samples, OPUS_APPLICATION_VOIP, 32000);
    round_trip(sound, samples, OPUS_APPLICATION_AUDIO, 64000);
    round_trip(sound, samples, OPUS_APPLICATION_AUDIO, 160000);
    return 0;
}
