import com.univocity.parsers.csv.CsvParser;
import com.univocity.parsers.csv.CsvParserSettings;
import java.io.CharArrayReader;
import java.text.NumberFormat;
import java.text.ParseException;
import java.text.SimpleDateFormat;
import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Stands in for the JVM connectors: Peer BROKERS TOPIC RECORDS. Each poll is parsed in one go, and nothing is made twice. */
public class Peer {
  record Point(double x, double y) {}

  record Event(String id, long time, Point point, double alt, Double speed, int heading, long seq, String status, boolean active) {}

  static final SimpleDateFormat TIMES = new SimpleDateFormat("yyyy-MM-dd'T'HH:mm:ss");
  static final NumberFormat NUMBERS = NumberFormat.getInstance(Locale.US);
  static Event last;

  static Event event(String[] row) throws ParseException {
    var point = new Point(NUMBERS.parse(row[2]).doubleValue(), NUMBERS.parse(row[3]).doubleValue());
    Double speed = row[5] == null ? null : NUMBERS.parse(row[5]).doubleValue();
    return new Event(row[0], TIMES.parse(row[1]).getTime(), point, NUMBERS.parse(row[4]).doubleValue(), speed,
        NUMBERS.parse(row[6]).intValue(), NUMBERS.parse(row[7]).longValue(), row[8], Boolean.parseBoolean(row[9]));
  }

  public static void main(String[] args) throws ParseException {
    TIMES.setTimeZone(TimeZone.getTimeZone("UTC"));
    var settings = new CsvParserSettings();
    settings.setReadInputOnSeparateThread(false);
    settings.setInputBufferSize(1 << 16);
    settings.setMaxColumns(16);
    var parser = new CsvParser(settings);
    Map<String, Object> properties = Map.of("bootstrap.servers", args[0], "group.id", UUID.randomUUID().toString(),
        "auto.offset.reset", "earliest", "max.poll.records", 2000, "receive.buffer.bytes", 1 << 20, "check.crcs", false);
    long count = 0, sum = 0, wanted = Long.parseLong(args[2]);
    var text = new StringBuilder();
    var characters = new char[0];
    try (var consumer = new KafkaConsumer<>(properties, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of(args[1]));
      while (count < wanted) {
        text.setLength(0);
        consumer.poll(Duration.ofMillis(100)).forEach(message -> text.append(message.value()));
        if (characters.length < text.length()) characters = new char[2 * text.length()];
        text.getChars(0, text.length(), characters, 0);
        parser.beginParsing(new CharArrayReader(characters, 0, text.length()));
        for (String[] row; (row = parser.parseNext()) != null; count++) {
          last = event(row);
          sum += last.seq + last.time / 1000 + Math.round(last.point.x * 1e6) + last.status.length();
        }
      }
    }
    System.out.printf("{\"count\": %d, \"checksum\": %d}%n", count, sum);
  }
}
