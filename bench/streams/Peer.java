import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeFormatterBuilder;
import java.time.temporal.ChronoField;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.StringJoiner;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.zip.CRC32;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.ProviderContext;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.SinkV2Provider;
import org.apache.flink.table.connector.source.DataStreamScanProvider;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.ScanTableSource;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.factories.DynamicTableSinkFactory;
import org.apache.flink.table.factories.DynamicTableSourceFactory;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;

/** Runs the jobs on its input in Flink, over the rows that events.go defines. */
public class Peer {
  static final int PARALLELISM = 2;

  /** The clock runs from the first row made until the last sink has had its last. */
  static final AtomicLong started = new AtomicLong(), ended = new AtomicLong();

  static final AtomicLong digestRows = new AtomicLong(), digestSum = new AtomicLong();

  /** The checksum of the row that each key has, if rows replace one another. */
  static volatile Map<Long, Long> latest;

  public static void main(String[] arguments) throws Exception {
    TableEnvironment tables = null;
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      String[] parts = line.split(" ", 2);
      switch (parts[0]) {
        case "NEW" -> tables = newEnvironment();
        case "SET" -> tables.getConfig().set(parts[1].split("=")[0], parts[1].split("=")[1]);
        case "SQL" -> tables.executeSql(parts[1]);
        default -> {
          started.set(0);
          boolean check = parts[0].startsWith("CHECK");
          latest = parts[0].equals("CHECK_UPSERTS") ? new ConcurrentHashMap<>() : null;
          tables.sqlQuery(parts[1]).executeInsert(TableDescriptor.forConnector("bench").option("check", "" + check).build()).await();
          System.out.println(check ? "digest " + digestRows + " " + digestSum : "nanoseconds " + (ended.get() - started.get()));
        }
      }
    }
    System.exit(0);
  }

  static TableEnvironment newEnvironment() {
    Configuration settings = new Configuration();
    settings.setString("parallelism.default", "" + PARALLELISM);
    settings.setString("pipeline.object-reuse", "true");
    settings.setString("state.backend.type", "hashmap");
    settings.setString("taskmanager.memory.managed.size", "1g");
    for (String host : List.of("rest.bind-address", "rest.address", "jobmanager.bind-host", "jobmanager.rpc.address", "taskmanager.bind-host", "taskmanager.host")) {
      settings.setString(host, "127.0.0.1");
    }
    return TableEnvironment.create(EnvironmentSettings.newInstance().inStreamingMode().withConfiguration(settings).build());
  }

  static long draw(long row, long purpose) {
    long x = (row * 32 + purpose + 1) * 0x9e3779b97f4a7c15L;
    x = (x ^ x >>> 30) * 0xbf58476d1ce4e5b9L;
    x = (x ^ x >>> 27) * 0x94d049bb133111ebL;
    return (x ^ x >>> 31) >>> 1;
  }

  static final int POOL_BYTES = 1 << 22;
  static final byte[] pool = new byte[POOL_BYTES + 1024];

  static {
    for (int i = 0; i < pool.length; i++) {
      pool[i] = (byte) ('a' + draw(i, 31) % 26);
    }
  }

  static StringData text(long row, long purpose, int length) {
    return StringData.fromBytes(pool, (int) (draw(row, purpose) % POOL_BYTES), length);
  }

  static StringData bytesOf(String text) {
    return StringData.fromBytes(text.getBytes(StandardCharsets.UTF_8));
  }

  static StringData[] numbered(String prefix, int count) {
    StringData[] names = new StringData[count];
    for (int i = 0; i < count; i++) {
      names[i] = bytesOf(prefix + i);
    }
    return names;
  }

  static final StringData[] words = numbered("word", 100_000), sellers = numbered("seller", 100_000);
  static final StringData[] cities = numbered("city", 10), channels = numbered("channel-", 10_000);
  static final StringData[] states = {bytesOf("az"), bytesOf("ca"), bytesOf("id"), bytesOf("or"), bytesOf("wa"), bytesOf("wy")};
  static final long[] powersOfTen = {1, 10, 100, 1000, 10_000, 100_000};

  static StringData among(StringData[] choices, long row, long purpose) {
    return choices[(int) (draw(row, purpose) % choices.length)];
  }

  static TimestampData timeOf(long event, long millisLater) {
    return TimestampData.fromEpochMillis(1767311880000L + event / 10 + millisLater);
  }

  static long price(long n, long purpose) {
    return (1000 + draw(n, purpose) % 9000) * powersOfTen[(int) (draw(n, purpose + 1) % 6)] / 10;
  }

  static long recent(long n, long purpose, long last, long hotIn, long among) {
    return 1000 + (draw(n, purpose) % hotIn > 0 ? last / 100 * 100 : last - draw(n, purpose + 1) % Math.min(last + 1, among));
  }

  enum Table {
    words, seller, item, person, auction, bid
  }

  static RowData row(Table table, long n) {
    return switch (table) {
      case words -> GenericRowData.of(among(words, n, 0));
      case seller -> GenericRowData.of(n, sellers[(int) n], 1 + draw(n, 3) % 5);
      case item -> GenericRowData.of(n, draw(n, 1) % sellers.length, 1 + draw(n, 2) % 10_000);
      case person -> GenericRowData.of(
          1000 + n, text(n, 4, 12), text(n, 5, 17), text(n, 6, 19), among(cities, n, 7), among(states, n, 8), timeOf(n * 50, 0), text(n, 9, 128));
      case auction -> {
        long event = n / 3 * 50 + 1 + n % 3, initial = price(n, 10);
        yield GenericRowData.of(
            1000 + n, text(n, 18, 12), text(n, 19, 52), initial, initial + price(n, 12), timeOf(event, 0), timeOf(event, 1 + draw(n, 14) % 333),
            recent(n, 15, n / 3, 4, 1000), 10 + draw(n, 17) % 5, text(n, 20, 380));
      }
      case bid -> {
        long epoch = n / 46, channel = draw(n, 27) % 10_000;
        yield GenericRowData.of(
            recent(n, 21, epoch * 3 + 2, 2, 100), recent(n, 23, epoch, 4, 1000), price(n, 25),
            channels[(int) (draw(n, 28) % 2 == 0 ? channel % 4 : channel)], text(n, 29, 56), timeOf(epoch * 50 + 4 + n % 46, 0), text(n, 30, 68));
      }
    };
  }

  /** The connector named bench, which is both the generator and the sink. */
  public static class Connector implements DynamicTableSourceFactory, DynamicTableSinkFactory {
    public String factoryIdentifier() {
      return "bench";
    }

    public Set<ConfigOption<?>> requiredOptions() {
      return Set.of();
    }

    public Set<ConfigOption<?>> optionalOptions() {
      return Set.of();
    }

    public DynamicTableSource createDynamicTableSource(Context context) {
      var options = context.getCatalogTable().getOptions();
      return new Generator(Table.valueOf(options.get("table")), Long.parseLong(options.get("rows")), typeOf(context));
    }

    public DynamicTableSink createDynamicTableSink(Context context) {
      return new Output(Boolean.parseBoolean(context.getCatalogTable().getOptions().get("check")), typeOf(context));
    }

    static RowType typeOf(Context context) {
      return (RowType) context.getPhysicalRowDataType().getLogicalType();
    }
  }

  record Generator(Table table, long rows, RowType type) implements ScanTableSource {
    public ChangelogMode getChangelogMode() {
      return ChangelogMode.insertOnly();
    }

    public ScanRuntimeProvider getScanRuntimeProvider(ScanContext context) {
      Table table = this.table;
      long half = rows / PARALLELISM;
      return new DataStreamScanProvider() {
        public boolean isBounded() {
          return true;
        }

        public DataStream<RowData> produceDataStream(ProviderContext context, StreamExecutionEnvironment environment) {
          return interleaved(environment, table, half, type);
        }
      };
    }

    /** Each subtask counts through its half of the numbers, and makes every other row, so that both keep to the same event time. */
    static DataStream<RowData> interleaved(StreamExecutionEnvironment environment, Table table, long half, RowType type) {
      return environment.fromSequence(0, PARALLELISM * half - 1).map(i -> {
        if (started.get() == 0) {
          started.compareAndSet(0, System.nanoTime());
        }
        return row(table, i < half ? 2 * i : 2 * (i - half) + 1);
      }, InternalTypeInfo.of(type));
    }

    public DynamicTableSource copy() {
      return this;
    }

    public String asSummaryString() {
      return table.name();
    }
  }

  record Output(boolean check, RowType type) implements DynamicTableSink, Sink<RowData> {
    static final DateTimeFormatter timeFormat =
        new DateTimeFormatterBuilder().appendPattern("yyyy-MM-dd HH:mm:ss").appendFraction(ChronoField.NANO_OF_SECOND, 0, 3, true).toFormatter();

    /** A timed run takes upserts, as Flink's own blackhole does, which spares the job its retractions. */
    public ChangelogMode getChangelogMode(ChangelogMode offered) {
      ChangelogMode.Builder taken = ChangelogMode.newBuilder();
      for (RowKind kind : offered.getContainedKinds()) {
        if (check || kind != RowKind.UPDATE_BEFORE) {
          taken.addContainedKind(kind);
        }
      }
      return taken.build();
    }

    public SinkRuntimeProvider getSinkRuntimeProvider(DynamicTableSink.Context context) {
      return SinkV2Provider.of(this);
    }

    public SinkWriter<RowData> createWriter(WriterInitContext context) {
      return new SinkWriter<>() {
        public void write(RowData row, SinkWriter.Context context) {
          if (check) {
            digest(row);
          }
        }

        public void flush(boolean endOfInput) {
          ended.set(System.nanoTime());
        }

        public void close() {}
      };
    }

    void digest(RowData row) {
      StringJoiner line = new StringJoiner("\t");
      for (int i = 0; i < type.getFieldCount(); i++) {
        Object value = RowData.createFieldGetter(type.getTypeAt(i), i).getFieldOrNull(row);
        line.add(value instanceof TimestampData time ? timeFormat.format(time.toLocalDateTime()) : String.valueOf(value));
      }
      CRC32 sum = new CRC32();
      sum.update(line.toString().getBytes(StandardCharsets.UTF_8));
      long sign = row.getRowKind() == RowKind.INSERT || row.getRowKind() == RowKind.UPDATE_AFTER ? 1 : -1;
      Long replaced = latest == null ? null : sign > 0 ? latest.put(row.getLong(0), sum.getValue()) : latest.remove(row.getLong(0));
      if (replaced != null && sign > 0) {
        digestRows.decrementAndGet();
        digestSum.addAndGet(-replaced);
      }
      digestRows.addAndGet(sign);
      digestSum.addAndGet(sign * sum.getValue());
    }

    public DynamicTableSink copy() {
      return this;
    }

    public String asSummaryString() {
      return "output";
    }
  }
}
