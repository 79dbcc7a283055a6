import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.*;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.*;
import org.apache.kafka.streams.processor.api.*;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.*;

/** Exactly once, on one thread, with a memory store behind a 100 MB cache, and large batches and polls. */
public class Elo extends ContextualProcessor<String, byte[], String, byte[]> {
  private static final ObjectMapper JSON = new ObjectMapper();
  private KeyValueStore<String, Double> ratings;

  @Override
  public void init(ProcessorContext<String, byte[]> context) {
    super.init(context);
    ratings = context.getStateStore("ratings");
  }

  @Override
  public void process(Record<String, byte[]> record) {
    try {
      var match = JSON.readTree(record.value());
      String pool = record.key(), winner = match.get("winner").asText(), loser = match.get("loser").asText();
      double high = Objects.requireNonNullElse(ratings.get(pool + "/" + winner), 1500.0);
      double low = Objects.requireNonNullElse(ratings.get(pool + "/" + loser), 1500.0);
      double delta = 32 / (1 + Math.pow(10, (high - low) / 400));
      ratings.put(pool + "/" + winner, high + delta);
      ratings.put(pool + "/" + loser, low - delta);
      var changes = List.of(Map.of("player", winner, "after", high + delta), Map.of("player", loser, "after", low - delta));
      var rated = Map.of("id", match.get("id").asText(), "pool", pool, "changes", changes);
      context().forward(record.withValue(JSON.writeValueAsBytes(rated)));
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  public static void main(String[] args) {
    var store = Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore("ratings"), Serdes.String(), Serdes.Double());
    var topology = new Topology()
        .addSource("in", Serdes.String().deserializer(), Serdes.ByteArray().deserializer(), args[1] + ".matches")
        .addProcessor("elo", Elo::new, "in")
        .addStateStore(store.withCachingEnabled(), "elo")
        .addSink("out", args[1] + ".changes", Serdes.String().serializer(), Serdes.ByteArray().serializer(), "elo");
    var settings = new Properties();
    settings.putAll(Map.of(
        "bootstrap.servers", args[0], "application.id", args[1], "state.dir", "state",
        "processing.guarantee", "exactly_once_v2", "commit.interval.ms", "500", "producer.batch.size", "500000",
        "statestore.cache.max.bytes", "104857600", "producer.linger.ms", "50", "consumer.max.poll.records", "10000"));
    new KafkaStreams(topology, settings).start();
  }
}
