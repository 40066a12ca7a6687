import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/** Sends seeded messages to each topic with each codec, as Kafka's own client writes them: BROKERS SEED COUNT TOPIC... */
public class Produce {
    public static void main(String[] arguments) {
        var random = new Random(Long.parseLong(arguments[1]));
        int count = Integer.parseInt(arguments[2]);
        var topics = List.of(arguments).subList(3, arguments.length);
        for (String codec : List.of("none", "gzip", "snappy", "lz4", "zstd")) {
            Map<String, Object> settings = Map.of(
                "bootstrap.servers", arguments[0],
                "compression.type", codec,
                "batch.size", 300_000,
                "linger.ms", 50);
            try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
                for (String topic : topics) {
                    for (int sent = 0; sent < count; sent++) {
                        producer.send(message(topic, codec, random));
                    }
                }
            }
        }
    }

    static ProducerRecord<String, String> message(String topic, String codec, Random random) {
        String key = random.nextInt(4) == 0 ? null : "java-" + random.nextInt(1000);
        int repeats = random.nextInt(100) == 0 ? 10_000 : random.nextInt(20);
        String value = codec + Long.toHexString(random.nextLong()).repeat(repeats);
        long timestamp = System.currentTimeMillis() - random.nextInt(100_000);
        var message = new ProducerRecord<>(topic, null, timestamp, key, value);
        for (int left = random.nextInt(3); left > 0; left--) {
            byte[] bytes = new byte[random.nextInt(9)];
            random.nextBytes(bytes);
            message.headers().add("h" + random.nextInt(2), random.nextInt(4) == 0 ? null : bytes);
        }
        return message;
    }
}
