package triga;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** How a model is loaded and scheduled. triga/options.h has more on each, and its default. */
public final class ModelOptions {
  private String device = "";
  private int threads;
  private String powerMode = "";
  private String opFilter = "";
  private Integer offloadLayers;
  private int minOffloadRows;
  private boolean batchInvariant;
  private boolean skipDeviceCheck;
  private String weightFile = "";
  private String weightDtype = "";
  private String kvDtype = "";
  private String chatTemplate = "";
  private int maxModelLen;
  private int maxNumSeqs;
  private int maxNumBatchedTokens;
  private int blockSizeTokens;
  private int kvNumBlocks;
  private Integer prefixCacheBlocks;
  private String mmproj = "";
  private final List<StageDevice> stageDevices = new ArrayList<>();
  private ProgressListener onProgress = ProgressListener.NONE;

  private static final class StageDevice {
    final String stage;
    final String device;

    StageDevice(String stage, String device) {
      this.stage = Objects.requireNonNull(stage, "stage");
      this.device = device;
    }
  }

  /** "auto", "cpu", "gpu", "npu", "hybrid", or ids such as "HTP0,HTP1". */
  public ModelOptions device(String device) {
    this.device = device;
    return this;
  }

  /** In place of {@link #device}, for the stage "text", "vision" or "audio". */
  public ModelOptions stageDevice(String stage, String device) {
    stageDevices.removeIf(earlier -> earlier.stage.equals(stage));
    stageDevices.add(new StageDevice(stage, device));
    return this;
  }

  public ModelOptions threads(int threads) {
    this.threads = threads;
    return this;
  }

  /** For an NPU: from "low_power_saver" to "burst". */
  public ModelOptions powerMode(String powerMode) {
    this.powerMode = powerMode;
    return this;
  }

  /** A regular expression for the ops and nodes that stay on the CPU. */
  public ModelOptions opFilter(String opFilter) {
    this.opFilter = opFilter;
    return this;
  }

  /** How many of the last layers accelerators may take; by default all. */
  public ModelOptions offloadLayers(int offloadLayers) {
    this.offloadLayers = offloadLayers;
    return this;
  }

  /** A step with fewer tokens stays on the CPU. */
  public ModelOptions minOffloadRows(int minOffloadRows) {
    this.minOffloadRows = minOffloadRows;
    return this;
  }

  /** Bit-identical logits whatever the batch, or an error. */
  public ModelOptions batchInvariant(boolean batchInvariant) {
    this.batchInvariant = batchInvariant;
    return this;
  }

  /** Trusts an accelerator that meets the model for the first time. */
  public ModelOptions skipDeviceCheck(boolean skipDeviceCheck) {
    this.skipDeviceCheck = skipDeviceCheck;
    return this;
  }

  /** In a folder. */
  public ModelOptions weightFile(String weightFile) {
    this.weightFile = weightFile;
    return this;
  }

  /** The file with a GGUF model's encoder; by default the one beside it. "none" loads any model for text alone. */
  public ModelOptions mmproj(String mmproj) {
    this.mmproj = mmproj;
    return this;
  }

  /** "auto", "f32", "f16", "bf16", "q8_0" or "q4_0". */
  public ModelOptions weightDtype(String weightDtype) {
    this.weightDtype = weightDtype;
    return this;
  }

  /** "f16", "f32" or "q8_0". */
  public ModelOptions kvDtype(String kvDtype) {
    this.kvDtype = kvDtype;
    return this;
  }

  /** Jinja source that replaces the model's own. */
  public ModelOptions chatTemplate(String chatTemplate) {
    this.chatTemplate = chatTemplate;
    return this;
  }

  /** A request's prompt and answer together. */
  public ModelOptions maxModelLen(int maxModelLen) {
    this.maxModelLen = maxModelLen;
    return this;
  }

  /** Requests that run at once. */
  public ModelOptions maxNumSeqs(int maxNumSeqs) {
    this.maxNumSeqs = maxNumSeqs;
    return this;
  }

  /** Tokens in one step. */
  public ModelOptions maxNumBatchedTokens(int maxNumBatchedTokens) {
    this.maxNumBatchedTokens = maxNumBatchedTokens;
    return this;
  }

  public ModelOptions blockSizeTokens(int blockSizeTokens) {
    this.blockSizeTokens = blockSizeTokens;
    return this;
  }

  public ModelOptions kvNumBlocks(int kvNumBlocks) {
    this.kvNumBlocks = kvNumBlocks;
    return this;
  }

  /** 0 turns the cache off. */
  public ModelOptions prefixCacheBlocks(int prefixCacheBlocks) {
    this.prefixCacheBlocks = prefixCacheBlocks;
    return this;
  }

  /** Of a pull that the model needs, and of {@link Triga#verify}. */
  public ModelOptions onProgress(ProgressListener onProgress) {
    this.onProgress = onProgress;
    return this;
  }
}
